"""The compiled sliding window, which batches and live streams share."""
