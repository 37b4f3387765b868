"""What turns a table into the rows that an SVM sees."""
