"""Messages and their pairing, shared by the node and recordings. Nothing here imports rclpy."""
