FROM python:3.15-slim
COPY . /source
RUN pip install --no-cache-dir --constraint /source/requirements.lock /source \
    && useradd --system --create-home jurybox \
    && install -d -o jurybox -m 700 /data
USER jurybox
ENV JURYBOX_HOME=/data JURYBOX_HOST=0.0.0.0 JURYBOX_PORT=8000
EXPOSE 8000
CMD ["jurybox", "serve"]
