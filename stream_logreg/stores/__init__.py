"""Object stores: S3, Google Cloud Storage and Azure. Their library is imported only once one is used."""
