"""The command line. Modules here import nothing heavy until a command runs."""


def main() -> None:
    from pellucid.cli.app import app

    app()
