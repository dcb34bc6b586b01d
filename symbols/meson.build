symbols = declare_dependency(
  link_with: static_library(
    'symbols',
    files('shapes.c', 'sizes.c'),
    dependencies: base,
    gnu_symbol_visibility: 'hidden',
  ),
  dependencies: base,
)
