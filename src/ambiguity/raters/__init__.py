"""How far do people agree, and how does a model compare with them?"""
