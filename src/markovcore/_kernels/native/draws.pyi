from markovcore._kernels.fallback.draws import Sampler as Sampler
