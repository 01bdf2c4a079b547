"""Finding agents by name, file, module or entry point, and building them under the contract."""
