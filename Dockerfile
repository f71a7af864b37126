FROM python:3.11-slim

WORKDIR /app
COPY pyproject.toml README.md ./
COPY stream_logreg stream_logreg
RUN pip install --no-cache-dir ".[serve,avro,protobuf,cloud,msk,pkcs12]"
COPY scripts/demo_clicks.py scripts/

# A new named volume takes its owner from this folder.
RUN useradd --create-home --uid 10001 learner && install -d -o learner /data
USER 10001

CMD ["stream-logreg", "--help"]
