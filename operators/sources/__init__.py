"""Images, video and rasters as streams of frames."""
