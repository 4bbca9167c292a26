# From the top of a clone: docker build --file deploy/Dockerfile --tag nextpick .
FROM python:3.11-slim

COPY pyproject.toml README.md LICENSE /source/
COPY src /source/src
RUN pip install --no-cache-dir '/source[postgres]' && useradd --create-home --uid 1000 nextpick

USER nextpick
WORKDIR /data
# Kernels are compiled for the processor at hand, so they are kept with the data, not the image.
ENV NUMBA_CACHE_DIR=/data/.kernels

EXPOSE 8000
HEALTHCHECK --start-period=3m \
    CMD ["python", "-c", "import urllib.request as u; u.urlopen('http://127.0.0.1:8000/health')"]
ENTRYPOINT ["nextpick"]
CMD ["serve", "model.nextpick", "--host", "0.0.0.0"]
