"""Motion capture formats, one a module. Each has `rewrite(context, source, output, edit)`, which `files` calls."""
