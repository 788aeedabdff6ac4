from ulpscope.cli.main import main

main()
