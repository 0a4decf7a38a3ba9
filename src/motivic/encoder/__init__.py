"""Running, saving and registering encoders. Of these, only `runtime` is quick to import."""
