# From the top of a clone: docker build --file deploy/Dockerfile --tag nextpick .
FROM python:3.11-slim

COPY pyproject.toml README.md LICENSE /source/
COPY src /source/src
RUN pip install --no-cache-dir '/source[postgres]' && useradd --create-home --uid 1000 nextpick

# The image may run on another processor than it was built on, so on x86-64 it holds kernels for the
# two usual levels of instructions. The entry point chooses one.
COPY deploy/entrypoint.sh /usr/local/bin/entrypoint
ENV NUMBA_CACHE_DIR=/var/cache/nextpick
RUN install --directory --owner nextpick $NUMBA_CACHE_DIR
USER nextpick
RUN if [ "$(uname -m)" != x86_64 ]; then nextpick compile; else \
        for level in x86-64-v3 x86-64-v4; do \
            NUMBA_CPU_NAME=$level NUMBA_CPU_FEATURES= nextpick compile || exit; \
        done; \
    fi && chmod -R a+rwX $NUMBA_CACHE_DIR
WORKDIR /data

EXPOSE 8000
HEALTHCHECK --start-period=3m \
    CMD ["python", "-c", "import urllib.request as u; u.urlopen('http://127.0.0.1:8000/health')"]
ENTRYPOINT ["sh", "/usr/local/bin/entrypoint"]
CMD ["serve", "model.nextpick", "--host", "0.0.0.0"]
