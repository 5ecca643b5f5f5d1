from tmpp_scale.cli import main

main()
