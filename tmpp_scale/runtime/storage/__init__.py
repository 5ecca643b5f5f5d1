"""Where objects lie: folders and buckets, and how a result is published in either."""
