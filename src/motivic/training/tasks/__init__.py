"""What each model learns from. A recipe's `task` names a module here, whose `TASK` is a `Task`."""
