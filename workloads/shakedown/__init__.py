"""The checks that need PyTorch. src/python/worker.c starts them."""
