from markovcore._kernels.fallback.ngrams import Reader as Reader, Scorer as Scorer
