"""A Streamlit page behind streamlit-authenticator's sign-in form."""

import os

import streamlit as st
from streamlit_authenticator import Authenticate

user = {"email": "octo@example.com", "name": "Octo", "password": os.environ["PASSWORD"]}
Authenticate({"usernames": {"octo": user}}, "session", "a key that is only for these tests").login()

if st.session_state["authentication_status"]:
    st.write(f"Signed in as {st.session_state['username']}")
elif st.session_state["authentication_status"] is False:
    st.error("Wrong username or password")
