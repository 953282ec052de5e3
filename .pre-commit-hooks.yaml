- id: cxp-check
  name: cxp check
  description: Find broken files, duplicate ids, secrets and stale insights in ContextPool/.
  entry: cxp check
  language: python
  files: ^ContextPool/
  require_serial: true
