from trtrepro.cli.app import main

main()
