"""The `svmqp` command. Each sub-command is a module with a `run(options)`."""
