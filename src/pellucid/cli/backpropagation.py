"""The part of `pellucid fit` for networks that backpropagate: options, history and checkpoints."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

from pellucid.cli import console
from pellucid.cli.options import panel, switch
from pellucid.files import check_earlier, check_output, table_form

_METHODS = ("perceptron", "hard-core")
_ARGUMENTS = {"hidden": "hidden_layer_sizes", "epochs": "max_iter"}  # where the names differ


@panel("Perceptrons and hard cores")
@dataclass(frozen=True)
class Backpropagation:
    hidden: str | None = None
    """Each hidden layer's size, such as 16,8. Default: auto."""
    activation: str | None = None
    """relu, tanh or sigmoid. The default suits the task."""
    slope: float | None = None
    """The activation's slope. Default: 1."""
    solver: str | None = None
    """adam (the default), or sgd: classic backpropagation."""
    loss: str | None = None
    """cross_entropy (the default for classes) or squared_error."""
    batch_size: int | None = None
    """Rows an update: 1 is online, all rows is offline."""
    learning_rate: float | None = None
    """By default, it suits the solver."""
    momentum: float | None = None
    """For sgd. Default: 0.9."""
    epochs: int | None = None
    """The epoch limit. By default, it suits the table."""
    early_stopping: bool | None = None
    """Stop on a validation plateau (the default)."""
    patience: int | None = None
    """Epochs without progress that make a plateau."""
    target_error: float | None = None
    """Stop at this mean squared error."""
    target_max_error: float | None = None
    """Stop once no row has more squared error."""
    target_recognised: float | None = None
    """Stop at this share of rows recognised."""
    tolerance: float | None = None
    """A row with less squared error is recognised."""
    contrast: bool | None = None
    """Zero and round weights. Default: if the size is auto."""
    history: Path | None = None
    """Write each epoch's figures to this CSV file."""
    resume: Annotated[bool, switch("--resume", "Go on from the checkpoint that Ctrl-C left.")] = (
        False
    )

    def arguments(self, method: str) -> dict[str, Any]:
        """The estimator's arguments that these options set."""
        given = {k: v for k, v in asdict(self).items() if v != getattr(Backpropagation, k)}
        if given and method not in _METHODS:
            option = next(iter(given)).replace("_", "-")
            raise ValueError(f"--{option} needs --method perceptron or --method hard-core.")
        if self.hidden is not None:
            given["hidden"] = _sizes(self.hidden)
        return {_ARGUMENTS.get(k, k): v for k, v in given.items() if k not in ("history", "resume")}

    @contextmanager
    def checkpointed(self, method: str, output: Path) -> Iterator[None]:
        """Keep a checkpoint of the block's fits, beside the model file, until the block is done."""
        if method not in _METHODS:
            yield
            return
        from pellucid.learn.engine.checkpoint import Checkpoint

        check_output(self.history, output)
        check_earlier(self.history, table_form("a training history", "(core,)?epoch,mean_error,.*"))
        path = output.with_name(f"{output.name}.checkpoint")
        if path.is_file() and not self.resume:
            raise ValueError(
                f"{path} holds an interrupted fit. Add --resume to go on, or delete it."
            )
        try:
            with Checkpoint(path, self.resume).keeping():
                yield
        except KeyboardInterrupt:
            if path.is_file():
                console.notice(f"Saved {path}. To go on, repeat the command with --resume.")
            raise

    def conclude(self, estimator: Any) -> None:
        """Say how training ended, and write its history if that was asked for."""
        if estimator.method not in _METHODS:
            return
        from pellucid.learn.engine.epochs import write_history

        if estimator.method == "perceptron":
            last, reason = estimator.history_[-1], estimator.stop_reason_
            console.notice(f"Stopped by {reason} at epoch {last.epoch}: {last}.")
        if self.history:
            write_history(estimator.history_, self.history)


def _sizes(text: str) -> str | tuple[int, ...]:
    if text == "auto":
        return text
    try:
        return tuple(map(int, text.replace(",", " ").replace("-", " ").split()))
    except ValueError:
        raise ValueError(f"--hidden takes auto, or sizes such as 16,8; not {text!r}.") from None
