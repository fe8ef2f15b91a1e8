load_from:
  - python_module:
      module_name: trimarf_assets.definitions
      location_name: trimarf
