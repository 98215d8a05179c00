"""The page that `show -format=html` writes, tested in headless Chromium."""
