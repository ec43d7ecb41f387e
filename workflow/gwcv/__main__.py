from gwcv.cli import main

main()
