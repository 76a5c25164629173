from markovcore._kernels.fallback.spins import colour as colour, sweep as sweep
