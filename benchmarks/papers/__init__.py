"""The experiments of the two papers. Plots go to build/benchmarks."""
