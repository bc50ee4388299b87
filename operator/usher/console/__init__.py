"""The console: the views as pages in a browser, served on loopback."""
