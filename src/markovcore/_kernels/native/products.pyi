from markovcore._kernels.fallback.products import Product as Product
