pytest_plugins = ["trtrepro.plugin"]
