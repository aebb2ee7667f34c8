from hsitune.cli.main import main

main()
