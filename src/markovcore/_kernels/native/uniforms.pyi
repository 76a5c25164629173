from markovcore._kernels.fallback.uniforms import fill as fill
