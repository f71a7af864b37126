from stream_logreg.cli.main import main

main()
