from k8slint.cli.main import run

run()
