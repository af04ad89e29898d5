from seqcritic.cli.app import main

main()
