"""The `Model`: columns, input coding, layers and the model file."""
