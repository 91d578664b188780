version: v2
clean: true
inputs:
  - directory: proto/tensorflow
plugins:
  - local: protoc-gen-es
    out: src/graphdef/generated
    opt: [target=ts, import_extension=js]
