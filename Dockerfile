FROM python:3.11-slim

COPY . /tmp/ragvigil
RUN pip install --no-cache-dir --constraint /tmp/ragvigil/constraints.txt '/tmp/ragvigil[dask]' \
    && rm -r /tmp/ragvigil

# With the models built in, a container needs no way out to the model hub.
RUN HF_HOME=/tmp/hub ragvigil download-models /opt/ragvigil/models \
    && chmod -R a+rX /opt/ragvigil \
    && rm -rf /tmp/hub
ENV RAGVIGIL_JUDGE__MODELS_DIR=/opt/ragvigil/models \
    PREFECT_UI_STATIC_DIRECTORY=/home/ragvigil/.prefect/ui \
    PREFECT_SERVER_ANALYTICS_ENABLED=false \
    DO_NOT_TRACK=1

COPY deployments/prefect.yaml deployments/work-pool.json /opt/ragvigil/
RUN useradd --create-home --uid 1000 ragvigil && mkdir /data && chown ragvigil /data
USER ragvigil
WORKDIR /home/ragvigil
CMD ["ragvigil", "serve"]
