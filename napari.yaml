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
  widgets:
    - command: napari-transduction.widget
      display_name: Segment by transduction
  menus:
    napari/layers/segment:
      - command: napari-transduction.widget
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
