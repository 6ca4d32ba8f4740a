"""What every learner shares: label types, splits, metrics, encoding, trees and calibration."""
