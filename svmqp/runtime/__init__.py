"""What the process has to work with: cores, memory, the compiler, optional packages."""
