name: napari-transduction
display_name: Transduction
categories: [Segmentation, Annotation]
