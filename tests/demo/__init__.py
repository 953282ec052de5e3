"""An invented shop, with invented conversations. `ContextPool.example/` is what they give."""
