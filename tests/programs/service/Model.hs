module Model where

import Control.Concurrent.STM
import Data.IORef
import Data.Int
import qualified Data.Map as Map
import Data.Text (Text)
import Data.Word

newtype UserId = UserId Int deriving Show
newtype Email = Email {address :: Text} deriving Show
data State = Active | Idle !Int | Closed {reason :: String} deriving Show
data Limits = Limits {maxBody :: !Int32, ratio :: !Float} deriving Show

data Session = Session
  { user :: !UserId
  , role :: !Text
  , hits :: !Int
  , level :: !Int8
  , email :: Maybe Email
  , name :: String
  , state :: State
  , limits :: {-# UNPACK #-} !Limits
  , score :: Double
  , seen :: !(IORef Word16)
  }

data Server = Server
  { config :: Limits
  , sessions :: IORef [Session]
  , cache :: TVar (Map.Map Text Session)
  , ports :: Map.Map Int (Maybe Limits)
  }
