from patchgate.main import main

main()
