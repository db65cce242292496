"""The page's templates, styles and script."""
