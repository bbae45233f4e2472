from quartermaster.cli import main

main()
