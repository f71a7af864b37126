FROM python:3.14-slim

WORKDIR /app
COPY pyproject.toml README.md ./
COPY stream_logreg stream_logreg
RUN pip install --no-cache-dir ".[serve,avro,protobuf,cloud,msk,pkcs12]" && rm -r stream_logreg
COPY scripts/demo_clicks.py scripts/image/compile_kernels.py scripts/
COPY scripts/image/sitecustomize.py /usr/local/lib/python3.14/site-packages/

# A new named volume takes its owner from /data.
RUN useradd --create-home --uid 10001 learner && install -d -o learner /data /var/cache/stream-logreg
USER 10001

ENV NUMBA_CACHE_DIR=/var/cache/stream-logreg
RUN python scripts/compile_kernels.py

CMD ["stream-logreg", "--help"]
