name: napari-transduction
display_name: Transduction
categories: [Segmentation, Annotation]
contributions:
  commands:
    - id: napari-transduction.widget
      title: Segment by transduction
      python_name: napari_transduction._widget.dock:TransductionWidget
    - id: napari-transduction.coins
      title: Open the coins sample
      python_name: napari_transduction._widget.samples:coins
    - id: napari-transduction.cells
      title: Open the cells sample
      python_name: napari_transduction._widget.samples:cells
    - id: napari-transduction.organ
      title: Open the organ sample
      python_name: napari_transduction._widget.samples:organ
    - id: napari-transduction.timelapse
      title: Open the timelapse sample
      python_name: napari_transduction._widget.samples:timelapse
    - id: napari-transduction.prediction
      title: Open the prediction sample
      python_name: napari_transduction._widget.samples:prediction
    - id: napari-transduction.read
      title: Open an image or labels with their geometry, or a project
      python_name: napari_transduction._widget.reader:get_reader
    - id: napari-transduction.write_nifti
      title: Save labels as NIfTI
      python_name: napari_transduction._widget.writers:write_nifti
    - id: napari-transduction.write_slicer
      title: Save labels as 3D Slicer segmentation
      python_name: napari_transduction._widget.writers:write_slicer
    - id: napari-transduction.write_tiff
      title: Save labels as calibrated TIFF
      python_name: napari_transduction._widget.writers:write_tiff
    - id: napari-transduction.write_ome_zarr
      title: Save labels as OME-Zarr
      python_name: napari_transduction._widget.writers:write_ome_zarr
    - id: napari-transduction.write_rois
      title: Save labels as ImageJ ROIs
      python_name: napari_transduction._widget.writers:write_rois
    - id: napari-transduction.write_png
      title: Save labels as PNG with a palette
      python_name: napari_transduction._widget.writers:write_png
    - id: napari-transduction.write_stl
      title: Save labels as STL meshes
      python_name: napari_transduction._widget.writers:write_stl
    - id: napari-transduction.write_obj
      title: Save labels as OBJ meshes
      python_name: napari_transduction._widget.writers:write_obj
    - id: napari-transduction.surfaces
      title: Show labels as surfaces
      python_name: napari_transduction._widget.surfaces:show_surfaces
  readers:
    - command: napari-transduction.read
      accepts_directories: true
      # napari opens pictures well by itself, but would turn the palette of a PNG of labels into colours.
      filename_patterns: [
        "*.tif", "*.tiff", "*.btf", "*.svs", "*.zarr", "*.nrrd", "*.nhdr", "*.nii", "*.nii.gz",
        "*.dcm", "*.dicom", "*.ima", "*.mha", "*.mhd", "*.mrc", "*.mrcs", "*.rec", "*.st", "*.map",
        "*.h5", "*.hdf5", "*.hdf", "*.ilp", "*.czi", "*.nd2", "*.lif", "*.zip", "*.roi", "*.transduction",
        "*label*.png", "*mask*.png", "*seg.png", "*segmentation*.png", "*seeds*.png", "*accepted*.png",
      ]
  writers:
    # The first one writes a name that has no ending, and napari's own choice for that is TIFF.
    - command: napari-transduction.write_tiff
      display_name: calibrated TIFF
      layer_types: [labels]
      filename_extensions: [.tif, .tiff, .ome.tif, .ome.tiff]
    - command: napari-transduction.write_nifti
      display_name: NIfTI
      layer_types: [labels]
      filename_extensions: [.nii.gz, .nii]
    - command: napari-transduction.write_slicer
      display_name: 3D Slicer segmentation
      layer_types: [labels]
      filename_extensions: [.seg.nrrd, .nrrd]
    - command: napari-transduction.write_ome_zarr
      display_name: OME-Zarr
      layer_types: [labels]
      filename_extensions: [.ome.zarr, .zarr]
    - command: napari-transduction.write_rois
      display_name: ImageJ ROIs
      layer_types: [labels]
      filename_extensions: [.zip]
    - command: napari-transduction.write_png
      display_name: PNG with a palette
      layer_types: [labels]
      filename_extensions: [.png]
    - command: napari-transduction.write_stl
      display_name: STL meshes
      layer_types: [labels]
      filename_extensions: [.stl]
    - command: napari-transduction.write_obj
      display_name: OBJ meshes
      layer_types: [labels]
      filename_extensions: [.obj]
  widgets:
    - command: napari-transduction.widget
      display_name: Segment by transduction
  menus:
    napari/layers/segment:
      - command: napari-transduction.widget
    napari/layers/visualize:
      - command: napari-transduction.surfaces
  sample_data:
    - key: coins
      display_name: Coins
      command: napari-transduction.coins
    - key: cells
      display_name: Touching nuclei (synthetic)
      command: napari-transduction.cells
    - key: organ
      display_name: Abdomen CT, 3D (synthetic)
      command: napari-transduction.organ
    - key: timelapse
      display_name: Drifting nuclei, 2D+t (synthetic)
      command: napari-transduction.timelapse
    - key: prediction
      display_name: Coins with a flawed prediction
      command: napari-transduction.prediction
