from treadle.cli.main import console

console()
