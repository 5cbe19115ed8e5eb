"""The subcommands of `mcpconf`, each a `main(arguments) -> int`."""
