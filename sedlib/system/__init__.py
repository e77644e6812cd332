"""What sedlib asks of the machine: caches, compilers, devices and downloads."""
