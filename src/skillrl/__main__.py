from skillrl.cli.app import main

main()
