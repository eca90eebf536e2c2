version: v2
modules:
  - path: proto
lint:
  use:
    - STANDARD
  # Execute and Session share their messages, and the service is named TensorOps.
  except:
    - RPC_REQUEST_RESPONSE_UNIQUE
    - RPC_REQUEST_STANDARD_NAME
    - RPC_RESPONSE_STANDARD_NAME
    - SERVICE_SUFFIX
