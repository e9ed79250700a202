"""What all estimators share: scikit-learn's protocols, and the model file's codec."""
